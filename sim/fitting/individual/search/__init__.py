"""The maximum likelihood and the model evidence of one observer for one participant."""
