"""What earlier builds left for later ones. docs/building.md has the rules."""
