"""Works out which outputs declared numerics allow. `docs/numerics.md` explains each rule."""
