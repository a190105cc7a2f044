# Copy this to .github/workflows/. It scans the apps in promptwitness.yaml on every release.
name: Prompt audit

on:
  release:
    types: [published]
  workflow_dispatch:

permissions:
  contents: read
  security-events: write

jobs:
  scan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install promptwitness
        # A repository variable: a wheel, or git+URL@TAG of your copy.
        env:
          SOURCE: ${{ vars.PROMPTWITNESS_SOURCE }}
        run: pip install "$SOURCE"
      - name: Scan
        env:
          APP_TOKEN: ${{ secrets.APP_TOKEN }}
        run: promptwitness scan promptwitness.yaml --run scan --redact
      - name: Summarise
        if: ${{ !cancelled() && hashFiles('scan/summary.md') != '' }}
        run: cat scan/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() && hashFiles('scan/report.sarif') != '' }}
        with:
          sarif_file: scan/report.sarif
      # Only these three: the rest of the folder holds prompts and replies.
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: prompt-audit
          path: |
            scan/report.html
            scan/junit.xml
            scan/baseline.json
