"""A virtual lab: a FASTRAK on a pseudo-terminal, a camera, a subject and an operator.

It is the standard that the rest is tested against, so it shares none of their geometry or parsing.
"""
