"""The route tree of Yang, Zhang and Cai (2015), learned one report at a time."""
