"""The sentence for each conclusion.

Any layer may import these, to store a sentence or pass it on. None may read one.
"""
