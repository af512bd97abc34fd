"""Language models: providers, the text protocol and the reading of untidy replies."""
