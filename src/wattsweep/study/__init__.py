"""What a study asks for, and where its runs are kept. Nothing here touches a GPU."""
