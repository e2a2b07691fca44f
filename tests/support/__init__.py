"""What the tests share: loopback servers and throwaway projects."""
