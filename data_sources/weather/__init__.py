"""Users' files of weather, and the checked days made from their hours or the store's."""
