site_name: offpolicy
strict: true
exclude_docs: |
  refresh.py
  __pycache__
theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            filters: ["!^_", "!^(fit_to|unblended|as_logger|formula|records|columns|notes|row|record|chooser|probability|ratio)$"]
            heading_level: 3
            show_bases: false
            show_root_heading: true
            show_source: false
            separate_signature: false
            docstring_options: {warnings: false}
nav:
  - Start: index.md
  - Tutorials:
      - tutorials/ship.md
      - tutorials/worst-tenth.md
      - tutorials/long-episodes.md
      - tutorials/which-estimator.md
      - what-to-log.md
  - Guides:
      - results.md
      - logs.md
      - decisions.md
      - estimators.md
      - models.md
      - rankers.md
      - risk.md
      - horizons.md
      - ieoe.md
      - large-logs.md
      - command-line.md
      - migration.md
      - extending.md
  - Reference:
      - methods.md
      - accuracy.md
      - benchmarks.md
      - api.md
