"""The cases of the tarball group."""
