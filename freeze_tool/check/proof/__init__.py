"""The proof stage: the generated code means what upstream's means.

Nothing here uses freeze's lexer, and no rule is applied to upstream's side on trust.
"""
