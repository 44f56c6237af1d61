"""From runs to decisions. Numbers go in and typed results come out; `report` puts them into words."""
