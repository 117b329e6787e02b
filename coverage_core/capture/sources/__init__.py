"""One module for each library that is listened to. `hooks` loads it when the library is loaded."""
