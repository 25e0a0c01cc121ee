"""The one runner: workers, the jobs that they do, and the search that hands the jobs out."""
