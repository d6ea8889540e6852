site_name: WAMProbe
site_description: Counterfactual tests for robot world models
theme:
  name: readthedocs
  highlightjs: false
extra_css: [tables.css]
exclude_docs: |
  *.py
  __pycache__/
markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences]
hooks: [docs/api.py]
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - first-run.md
  - Your model:
      - models.md
      - action-models.md
      - files.md
      - remote.md
      - swm.md
      - starwam.md
  - Tasks:
      - tasks-analytic.md
      - tasks-gym.md
      - tasks-libero.md
      - own-simulator.md
      - logs.md
  - The verdict:
      - verdict.md
      - reports.md
      - findings.md
      - closed-loop.md
      - judge-policies.md
      - statistics.md
      - bench.md
      - run-record.md
  - Metrics:
      - metrics.md
      - readers.md
      - reference-models.md
      - pixel-metrics.md
      - perceptual-metrics.md
      - ewmbench-metrics.md
  - Studies:
      - control-study.md
      - fault-study.md
      - rank-study.md
      - motion-study.md
      - log-study.md
  - Running at scale:
      - long-runs.md
      - performance.md
      - limits.md
  - Extending:
      - plugins.md
      - architecture.md
      - api.md
  - glossary.md
