"""Choosing a penalty: folds, cross-validation and information criteria."""
