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
  - Guides: [patterns.md, anomalies.md, filling.md, predicting.md, ranking.md, spectra.md, families.md, tubal.md]
  - Tutorials:
      - tutorials/patterns.md
      - tutorials/watch.md
      - tutorials/sensors.md
      - tutorials/recommending.md
      - tutorials/spectra.md
      - tutorials/chromatograms.md
  - Large runs: [scaling.md, gpu.md, fpga.md]
  - Reference: [options.md, tables.md, python.md, reference.md, command-line.md, cpp.md, migrating.md, formats.md, limits.md, changelog.md]
  - Benchmarks: [benchmarks/index.md, benchmarks/speed.md, benchmarks/answers.md, benchmarks/papers.md]
  - Inside: [architecture.md, contributing.md]
