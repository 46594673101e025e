"""What the Snakemake rules call: thin glue between a study and the other packages."""
