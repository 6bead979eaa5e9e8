"""The engines that come with edgeproof."""
