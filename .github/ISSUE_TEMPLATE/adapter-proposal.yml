name: Adapter proposal
description: Propose an adapter for a world model or policy.
body:
  - type: input
    id: upstream-revision
    attributes:
      label: Upstream revision
      description: The repository and the commit that the adapter calls.
    validations:
      required: true
  - type: input
    id: checkpoint-hash
    attributes:
      label: Checkpoint hash
      description: SHA-256 of the weights, and where they are published.
    validations:
      required: true
  - type: textarea
    id: preprocessing-version
    attributes:
      label: Preprocessing version
      description: Image size, orientation, normalisation and action scaling, and the upstream code that they follow.
    validations:
      required: true
  - type: input
    id: licence
    attributes:
      label: Licence
      description: Of the code and of the weights.
    validations:
      required: true
  - type: input
    id: hardware
    attributes:
      label: Hardware
      description: What one prediction needs, GPU memory included.
    validations:
      required: true
  - type: textarea
    id: smoke-command
    attributes:
      label: Smoke command
      description: A short wamprobe check or wamprobe run, with its output.
    validations:
      required: true
