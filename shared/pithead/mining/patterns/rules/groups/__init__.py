"""Rules by group: which rules differ between stores, countries or months by more than chance.

`choice` checks the column. `arranging` gives each partition whole customers, in order of group.
`candidates` adds each group's own rules to those of all baskets. `contrast` counts and tests each rule in each group
against the rest, and `report` words the findings.
"""
