# A GitHub Actions workflow for a project that has simulate.py and suture-baseline.json at its root.
# Copy it to .github/workflows/suture.yml.
name: suture

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  graph-breaks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - name: Install the project's requirements, which name a wheel of suture
        run: pip install -r requirements.txt

      - name: Fail on new graph breaks, and mark them in the pull request
        run: suture check --baseline suture-baseline.json --format github simulate.py

      - name: Explain the failure
        if: failure()
        run: suture explain -o suture-report.html simulate.py
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: suture-report
          path: suture-report.html
