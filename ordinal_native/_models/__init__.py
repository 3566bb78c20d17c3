"""The four kinds of fitted model, and the way from X to their scores."""
