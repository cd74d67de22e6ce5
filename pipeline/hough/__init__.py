"""The detector of Jiang and Xiong: patches vote for people, after a CRF on their LLC codes has chosen the voters."""
