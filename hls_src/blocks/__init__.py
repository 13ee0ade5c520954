"""MyHDL blocks that the engines share."""
