"""Pure functions from the bytes of a request or reply to a provider-neutral call."""
