name: Experiment result
description: Share a run. Its report.md ends with these fields, ready to paste.
body:
  - type: input
    id: wamprobe-commit
    attributes:
      label: WAMProbe commit
      description: From git rev-parse HEAD in the clone that you installed.
    validations:
      required: true
  - type: textarea
    id: revisions
    attributes:
      label: Adapter and upstream revisions
      description: Checkpoint hashes too.
    validations:
      required: true
  - type: textarea
    id: task-configuration
    attributes:
      label: Task configuration
      description: Name, options, contexts and seed.
    validations:
      required: true
  - type: textarea
    id: environment
    attributes:
      label: Environment
      description: Hardware, software and the versions of the distributions.
    validations:
      required: true
  - type: textarea
    id: command
    attributes:
      label: Exact command
      description: Without tokens or private paths.
    validations:
      required: true
  - type: textarea
    id: artifact-hashes
    attributes:
      label: Artifact hashes
      description: From the provenance in summary.json.
    validations:
      required: true
  - type: textarea
    id: unsupported-metrics
    attributes:
      label: Unsupported metrics
      description: What was skipped or null, and why.
    validations:
      required: true
