site_name: modeweave
site_dir: build/site
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: "*.py"
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
hooks: [docs/site.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            extensions: [docs/site.py]
            inherited_members: true
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false
            show_bases: false
            filters: ["!^_"]
nav:
  - index.md
  - concepts.md
  - Tutorials: [tutorials/patterns.md, tutorials/watch.md, tutorials/spectra.md, tutorials/sensors.md]
  - Guides: [tables.md, models.md, losses.md, constraints.md, spectra.md, families.md, predicting.md, ranking.md, anomalies.md, filling.md, tubal.md, migrating.md]
  - Large runs: [scaling.md, gpu.md, fpga.md]
  - Reference: [python.md, reference.md, command-line.md, cpp.md, formats.md, limits.md, changelog.md]
  - Measurements: [time-to-answer.md, performance.md, tubal-performance.md, benchmarks/families.md, benchmarks/predicting.md]
  - Inside: [architecture.md, contributing.md]
