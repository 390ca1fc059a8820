site_name: gazeshift
use_directory_urls: false  # The site then opens from its folder, with no server.
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/build_site.py]
watch: [src, README.md, CHANGELOG.md, CONTRIBUTING.md]

nav:
  - Home: README.md
  - install.md
  - Eye cameras:
      - live.md
      - streams.md
      - your-rig.md
      - training.md
      - export.md
  - Studies:
      - research.md
      - experiments.md
      - answers.md
  - Ordinary cameras:
      - webcam.md
      - people.md
  - The papers:
      - paper.md
      - remote.md
      - people-training.md
      - simulator.md
  - Reference:
      - commands.md
      - python.md
      - functions.md
      - formats.md
  - Benchmarks:
      - benchmarks.md
      - benchmarks-redirection.md
      - benchmarks-paper.md
      - benchmarks-people.md
  - Project:
      - architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # No page loads anything from elsewhere.
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: teal }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal }

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_section_style: list
            heading_level: 3
            members_order: source
            separate_signature: true
            show_root_heading: true
            show_source: false
