"""The candidate network of "Deep Neural Networks for YouTube Recommendations" (Covington, Adams and Sargin, 2016)."""
