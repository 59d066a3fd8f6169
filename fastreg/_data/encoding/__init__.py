"""How columns become terms: dummies, polynomials and interactions."""
