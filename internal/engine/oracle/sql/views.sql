-- The text of each view.
SELECT v.owner, v.view_name, v.text FROM sys.all_views v WHERE {scope v.owner v.view_name}
