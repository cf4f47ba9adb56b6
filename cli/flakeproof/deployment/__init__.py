"""The secrets of a deployment with Compose or Kubernetes."""
