"""Spark and Dask frames. Workers summarise their partitions, and only summaries reach the driver."""
