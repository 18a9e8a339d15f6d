"""The trace of a case: its calls of libibverbs and librdmacm, and what the harness noted."""
