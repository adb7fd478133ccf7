"""What a level is paid: the critic, the recognition model and their mix."""
