"""The one way to a tool: the policy, approvals, repeats and calls in doubt."""
