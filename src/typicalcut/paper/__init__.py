"""The paper's single-level learner: basis functions, and their weights by maximum likelihood.

References
----------
Shental, Zomet, Hertz and Weiss, "Learning and inferring image segmentations using the GBP typical
cut algorithm", ICCV 2003.
"""
