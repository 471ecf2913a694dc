"""The chance of reaching a goal after a history, learnt from what happened next."""
