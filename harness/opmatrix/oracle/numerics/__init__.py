"""Works out which outputs declared numerics allow. `docs/numerics.md` describes the choices."""
