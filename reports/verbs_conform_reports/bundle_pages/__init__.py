"""The pages of bundles of formats 1 and 2, and every bundle's junit.xml, conditions and blockers.

`verify` finds an edited page by making the page again from the journal, years later and with
another version. So for a given journal, what this package makes must never change, and it shares no
wording or template with the reports of a run, which are free to improve. It may show members that
earlier journals do not have. The stored samples in runner/tests/samples/bundles hold it to this.
"""
