"""What SQL's values do as a query runs. ksqlDB leaves much of that to Java, so these follow Java.

Anything here that meets a value that it cannot use raises ValueError or ArithmeticError.
"""
