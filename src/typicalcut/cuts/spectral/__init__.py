"""The multigrid eigensolver and the clustering behind the normalized cut."""
