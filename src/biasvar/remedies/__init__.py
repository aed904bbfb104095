"""Changes to a model, and what each gains."""
