"""Gives a group and one kube-scheduler the same input, and judges what each did with it.

`arms` starts either, `turn` gives it fresh nodes, and `testbed.judging` records and judges it.
"""
