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
  - Start here:
      - first-run.md
      - models.md
      - logs.md
      - own-simulator.md
      - verdict.md
      - report.md
  - Other models:
      - files.md
      - remote.md
      - action-models.md
      - swm.md
      - starwam.md
  - Built-in tasks:
      - tasks-analytic.md
      - tasks-gym.md
      - tasks-libero.md
  - Going further:
      - closed-loop.md
      - judge-policies.md
      - uncertainty.md
      - statistics.md
      - bench.md
      - long-runs.md
  - Reference:
      - findings.md
      - metrics.md
      - readers.md
      - pixel-metrics.md
      - ewmbench-metrics.md
      - reference-models.md
      - run-record.md
      - performance.md
      - limits.md
      - glossary.md
  - Studies:
      - control-study.md
      - fault-study.md
      - rank-study.md
      - motion-study.md
      - log-study.md
      - published-models.md
  - Extending:
      - plugins.md
      - architecture.md
      - api.md
