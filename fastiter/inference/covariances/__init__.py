"""The covariances of z that a fit can assume. A new one is a class, named in `choice`'s table."""
