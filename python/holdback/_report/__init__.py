"""`holdback report`: lines become batches, batches a summary, and that tables and charts."""
