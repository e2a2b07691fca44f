"""From other recorders' cassettes to goldens."""
