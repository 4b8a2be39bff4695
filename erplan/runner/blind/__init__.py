"""What a blinded run may show.

Shuffling the arms is not enough, because any other column may carry the arm too. So nothing that was computed from the
data is shown unless a rule here lets it through, and no rule needs a kind of analysis to take part.
"""
