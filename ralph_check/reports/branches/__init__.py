"""What `review` hands to its front ends and to CI."""
