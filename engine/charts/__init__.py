"""What every picture is made of: charts, their labels, and the offline page that holds them."""
