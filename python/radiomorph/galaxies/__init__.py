"""From islands to galaxies: association, measurement, screening and what nets see."""
