"""What turns the files of earlier releases into today's formats, as they are loaded."""
