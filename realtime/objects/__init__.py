"""Regions that follow their object. Live and batch work share the tracker."""
