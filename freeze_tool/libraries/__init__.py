"""The little that a recipe cannot say as data, one package a library."""
