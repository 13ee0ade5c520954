"""All that uses the AXI4 port: the command fetcher, and the engines that load and store."""
